// Links to the page's sections, and keeps the reader's place in them.

const sections = [...document.querySelectorAll("section")];
let beingRead;

function linkSections() {
  const linkTo = (section) => html("button", { class: "link", onclick: () => scrollToTop(section) }, section.dataset.link);
  document.querySelector("nav").replaceChildren(...sections.map(linkTo));
}

function headerHeight() {
  return document.querySelector("header").offsetHeight;
}

function scrollToTop(section) {
  scrollBy(0, section.getBoundingClientRect().top - headerHeight());
}

// keepingPlace redraws the page, and goes back to the section that was being read. Those above it change their height.
function keepingPlace(redraw) {
  const main = document.querySelector("main");
  if (!main.hidden) {
    const isReached = (section) => section.getBoundingClientRect().top < headerHeight() + innerHeight / 4;
    beingRead = scrollY > 0 ? sections.findLast(isReached) : undefined;
  }
  redraw();
  if (beingRead && !main.hidden) scrollToTop(beingRead);
}
